"""Connections, transactions and migrations. The only package that imports a database driver."""
