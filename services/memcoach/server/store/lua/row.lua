-- Returns {when it was last active, steps, start, state, bulk} of a session, if it exists.

local address = ARGV[2]
local active = call('ZSCORE', shard .. 'index:' .. tenant_of(address), address)
local held = call('HMGET', shard .. 's:' .. address, 'open', 'steps', 'start', 'state', 'bulk')
return active and held[1] and { active, held[2] or 0, held[3] or '', held[4] or '', held[5] or '' } or {}
