"""A call's arguments: named, completed, copied and edited."""
