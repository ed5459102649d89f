CREATE DATABASE shop;
USE shop;

CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, city VARCHAR(40));
CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, price DECIMAL(8, 2) NOT NULL, stock INT NOT NULL);
CREATE TABLE orders (
  id       INT AUTO_INCREMENT PRIMARY KEY,
  customer INT NOT NULL,
  product  INT NOT NULL,
  total    DECIMAL(8, 2) NOT NULL,
  status   ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new'
);

INSERT INTO customers VALUES (1, 'Corner Café', 'Lisbon'), (2, 'Bäckerei Nord', 'Hamburg'), (3, 'Harbour Tea Room', 'Osaka');
INSERT INTO products VALUES (1, 'Kettle', 39.90, 9000), (2, 'Grinder', 124.00, 9000), (3, 'Teapot', 18.50, 9000);
