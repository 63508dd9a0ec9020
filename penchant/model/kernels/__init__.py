"""The numerical parts that serving and training share. They know nothing of users or items."""
