-- Raises the session's field ARGV[3] to ARGV[4]. Returns 1 only to the caller that raised it.

local session, field, value = shard .. 's:' .. ARGV[2], ARGV[3], tonumber(ARGV[4])
local held = call('HMGET', session, 'open', field)
if not held[1] or (tonumber(held[2]) or -1) >= value then
  return 0
end
call('HSET', session, field, value)
return 1
