"""What the tests run against: graphs, a faulty proxy, and our programs."""
