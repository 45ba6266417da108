CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER);

WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < param('rows'))
INSERT INTO orders SELECT n, n * 7919 % 500, n * 104729 % 10000 FROM numbers;
