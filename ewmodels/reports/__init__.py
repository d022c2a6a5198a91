"""What people read: tables in a terminal, and HTML pages."""
