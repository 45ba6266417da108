"""Finding the commit at which a metric changed. All but `stored` is pure."""
