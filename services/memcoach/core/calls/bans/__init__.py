"""Bans: the commands, tools and files that the user or the instructions forbade by name.

`tokens` and `clauses` take a sentence apart, `targets` says what a clause names, `in_force` keeps
the list as the user adds to it and lifts from it, and `matching` compares it with a call. A clause
with a word or a condition that these do not know gives no ban.
"""
