"""Chat and embedding models behind one interface, and the journal of their replies."""
