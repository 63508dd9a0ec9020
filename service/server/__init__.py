"""What runs the application: processes, sockets and connections."""
