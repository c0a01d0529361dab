"""The Streamlit console. It draws, and holds no rules."""
