"""The console: an org's policy, its agents, their approvals and their log, over HTTP."""
