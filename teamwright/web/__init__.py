"""What is added to LangGraph's server."""
