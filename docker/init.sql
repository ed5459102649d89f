-- The compose file's MySQL runs this once, on its first start.
CREATE DATABASE shop;
CREATE TABLE shop.orders (id INT AUTO_INCREMENT PRIMARY KEY, total DECIMAL(10, 2) NOT NULL);
INSERT INTO shop.orders (total) VALUES (9.50), (14.45);

CREATE DATABASE braid_state;
CREATE USER braid IDENTIFIED BY 'braid';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO braid;
GRANT SELECT, LOCK TABLES ON shop.* TO braid;
GRANT ALL ON braid_state.* TO braid;
