"""What pages and tabs are made of."""
