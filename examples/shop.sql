-- The statements behind shop.binlog. To record it again:
--   scripts/record-binlog.sh mysql-8.4 examples/shop.sql examples/shop.binlog
CREATE DATABASE shop;
USE shop;
CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, price DECIMAL(8, 2), stock INT UNSIGNED);
CREATE TABLE orders (id BIGINT PRIMARY KEY, product INT, status ENUM('open', 'paid', 'shipped'), placed DATETIME);
INSERT INTO products VALUES (1, 'Crème brûlée torch', 24.90, 3), (2, 'Whisk', 9.50, 12);

BEGIN;
INSERT INTO orders VALUES (1001, 2, 'open', '2026-01-31 08:00:00');
UPDATE products SET stock = stock - 1 WHERE id = 2;
COMMIT;

ALTER TABLE orders ADD details JSON;
UPDATE orders SET status = 'paid', details = '{"gift": true}' WHERE id = 1001;
DELETE FROM products WHERE id = 1;
