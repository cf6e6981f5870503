-- Returns four places (see sequence.lua): the session's `read` and `owed`, and its shard's `cursor`
-- and `lost`.

local own = call('HMGET', shard .. 's:' .. ARGV[2], 'read', 'owed')
local shared = call('HMGET', shard .. 'reading', 'cursor', 'lost')
return { own[1], own[2], shared[1], shared[2] }
