-- Adds a vet's result, ARGV[4], to the session's inbox, and returns whether it did. ARGV[3] is the
-- session's `erased_at` as the vet read it: if that has changed, the result is of an erased session.

local address, session = ARGV[2], shard .. 's:' .. ARGV[2]
local held = call('HMGET', session, 'open', 'erased_at', 'steps', 'token')
if not held[1] or (held[2] or '') ~= ARGV[3] then
  return 0
end

local entry = { held[3] or 0, 'v', 0, 0, string.format('%.0f', micros), '-', ARGV[4] }
call('RPUSH', session .. ':inbox', table.concat(entry, ' '))
if not held[4] then
  make_due(address, now)
end
keep_alive(session, { '', ':inbox' })
return 1
