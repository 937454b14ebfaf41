"""What the arguments of a call mean: paths, hosts, SQL and shell lines."""
