"""What outlives a call: sessions, pauses, approvals and the audit log."""
