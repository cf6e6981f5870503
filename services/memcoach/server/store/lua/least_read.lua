-- Returns the position of the shard's cursor, or of release 1's checkpoint if it has none.

local cursor = call('HGET', shard .. 'reading', 'cursor') or call('HGET', shard .. 'health', 'checkpoint')
return tonumber(string.match(cursor or '0', '%d+'))
