-- Raises the session's revision, so that a verdict made now outranks all that are on their way.
-- Returns {revision, state, bulk}, or nothing if there is no such session.

local session = shard .. 's:' .. ARGV[2]
local held = call('HMGET', session, 'open', 'revision', 'state', 'bulk')
if not held[1] then
  return {}
end
local revision = next_revision(held[2])
call('HSET', session, 'revision', revision)
return { revision, held[3] or '', held[4] or '' }
