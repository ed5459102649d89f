CREATE TABLE _braid_fence (pipeline VARBINARY(255) PRIMARY KEY, version INT NOT NULL,
  epoch BIGINT UNSIGNED NOT NULL, checkpoint BIGINT UNSIGNED NOT NULL);
INSERT INTO _braid_fence VALUES ('braid', 1, 1, 2);

CREATE TABLE _braid_notes (pipeline VARBINARY(255), name VARBINARY(64), body LONGBLOB NOT NULL, PRIMARY KEY (pipeline, name));
INSERT INTO _braid_notes VALUES
  ('braid', 'table:609a975f9202fa11c4114068', '{"origin":{"source":"main","db":"shop","table":"items"},"target":{"table":"items"},"layout":{"columns":[{"name":"id","type":"int"},{"name":"body","type":"longtext","nullable":true,"charset":"utf8mb4","collation":"utf8mb4_general_ci"}],"key":[{"column":0}]},"sweep":{"side":"_braid_copy_84c854c086f2_1_1"}}'),
  ('braid', 'ddl:0d6e4079e36703ebd37c0072', '{"txn":"binlog.000001:4","row":0,"step":1}');

CREATE TABLE _braid_copy_84c854c086f2_1_1 (id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, c0 INT NULL, KEY _braid_key (c0));
INSERT INTO _braid_copy_84c854c086f2_1_1 (c0) VALUES (1);

CREATE TABLE items (id INT PRIMARY KEY, body LONGTEXT COLLATE utf8mb4_general_ci);
INSERT INTO items VALUES (1, 'copied again'), (2, 'stale');
