"""How closely columns move together."""
