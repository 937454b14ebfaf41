"""The audit record, its hash chain and where else it is sent."""
