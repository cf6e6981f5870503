-- Returns the session's `unread`, `read` and `owed`, and its shard's `cursor` and `lost`
-- (see sequence.lua).

local own = call('HMGET', shard .. 's:' .. ARGV[2], 'unread', 'read', 'owed')
return { own[1], own[2], own[3], unpack(call('HMGET', shard .. 'reading', 'cursor', 'lost')) }
