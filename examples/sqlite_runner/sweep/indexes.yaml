# @package _global_
# What an index gains and costs. With this folder installed:
#   orchestrator -cd examples/sqlite_runner +sweep=indexes
name: indexes
grid: {rows: [5000, 50000]}
backends:
  scan:
    runner: sqlite
    script: orders.sql
    query: SELECT sum(cents) FROM orders WHERE customer = 42
  indexed:
    runner: sqlite
    script: orders.sql
    query: ${backends.scan.query}
    prepare: CREATE INDEX by_customer ON orders (customer)
plan:
  metrics: [seconds, database_bytes]
  warmup: 1
  min_time_s: 0.002
  budget_s: 30
