"""All of Penchant's SQL. `database.Store` opens transactions, and each other module has one subject."""
