-- Adds an operator's correction, ARGV[3], to the session's inbox. Returns nothing if there is no
-- such session, or else {how many of its messages are answered once this one is, its children}.
--
-- ARGV[4] names its action. A mute also leaves its time in `muted_at`: a review that is under way
-- does not see the inbox, and learns of the mute from that field as it commits.

local address, session = ARGV[2], shard .. 's:' .. ARGV[2]
local held = call('HMGET', session, 'open', 'steps', 'token', 'mark', 'changed')
if not held[1] then
  return {}
end

local time = string.format('%.0f', micros)
local entry = { held[2] or 0, 'o', 0, 0, time, '-', ARGV[3] }
local unanswered = call('RPUSH', session .. ':inbox', table.concat(entry, ' '))
if ARGV[4] == 'mute' then
  call('HSET', session, 'muted_at', time)
elseif ARGV[4] == 'unmute' then
  call('HDEL', session, 'muted_at')
end
if not held[3] then
  make_due(address, now)
end
-- The caller may not know the tenant's idle expiry.
call('PEXPIRE', session .. ':inbox', math.max(call('PTTL', session), 1))

local children = {}
for _, field in ipairs(held[5] and call('HKEYS', session) or {}) do
  children[#children + 1] = string.match(field, '^c:(.+)')
end
return { (tonumber(held[4]) or 0) + unanswered, children }
