-- Returns {revision, holder, state, bulk, unanswered messages, when it was last muted} for a client
-- that asks. A writer in ARGV[3] has just opened the session, and takes over the waiting reminder
-- and the next.

local session, taker = shard .. 's:' .. ARGV[2], ARGV[3]
local held = call('HMGET', session, 'open', 'revision', 'holder', 'state', 'bulk', 'muted_at')
if not held[1] then
  return { micros, '', '', '', {}, 0 }
end

local revision, holder = tonumber(held[2]) or 0, held[3] or ''
if taker ~= '' then
  revision, holder = next_revision(revision), taker
  call('HSET', session, 'revision', revision, 'holder', taker, 'active', taker)
  keep_alive(session)
end
local inbox = session .. ':inbox'
local pending = call('LRANGE', inbox, -64, -1)
-- Until the first review, only the start can tell the session's policy and its requirements.
if not held[4] and call('LLEN', inbox) > #pending then
  table.insert(pending, 1, call('LINDEX', inbox, 0))
end
return { revision, holder, held[4] or '', held[5] or '', pending, tonumber(held[6]) or 0 }
