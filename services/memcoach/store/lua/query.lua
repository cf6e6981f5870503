-- Returns {revision, holder, state, bulk, unanswered messages} for a client that asks. A writer in
-- ARGV[3] has just opened the session, and takes over the waiting reminder and the next.

local session, taker = shard .. 's:' .. ARGV[2], ARGV[3]
local held = call('HMGET', session, 'open', 'revision', 'holder', 'state', 'bulk')
if not held[1] then
  return { micros, '', '', '', {} }
end

local revision, holder = tonumber(held[2]) or 0, held[3] or ''
if taker ~= '' then
  revision, holder = next_revision(revision), taker
  call('HSET', session, 'revision', revision, 'holder', taker, 'active', taker)
  keep_alive(session)
end
return { revision, holder, held[4] or '', held[5] or '', call('LRANGE', session .. ':inbox', -64, -1) }
