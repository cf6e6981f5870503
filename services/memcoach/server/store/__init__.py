"""Redis. Every change is one script in `lua/`; `lua/shard.lua` lists the keys."""
