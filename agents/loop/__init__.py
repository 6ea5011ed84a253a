"""What carries an agent through its step: replies, tool calls, approvals, and the journal of them."""
