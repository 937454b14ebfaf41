"""The routes, by subject. Each page works as plain forms; the script only posts them in place."""
