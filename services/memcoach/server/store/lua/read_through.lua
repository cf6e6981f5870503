-- Returns three places: the session's own, its reader's cursor, and the end of what was lost.

local held = call('HMGET', shard .. 'reading', 'cursor:' .. tenant_of(ARGV[2]), 'cursor:', 'lost')
return { call('HGET', shard .. 's:' .. ARGV[2], 'read') or '0 0', held[1] or held[2] or '0 0', held[3] or '0 0' }
