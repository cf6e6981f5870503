-- Takes in the messages that follow the place `after`, and moves the cursor past them in the same
-- write. So whatever rolls the messages back rolls the cursor back too. The hash `reading` has:
--
--   owner            the worker that reads this shard
--   cursor:          the place up to which the shard has every message, but for those set aside
--   cursor:<tenant>  the same for a tenant that is set aside, until it reaches `owed:<tenant>`
--   lost             messages up to this place were ingested once before, and are recovered
--
-- With no owner, the caller has read one session only, and no cursor moves. Returns {status,
-- refusals}. The status is ok, aside (a tenant was set aside), done (this one has caught up), or
-- moved (the cursor is not at `after`, and nothing was taken).

local owner, tenant, after, through, mark = unpack(ARGV, 5, 9)
local FIRST = 10
local reading = shard .. 'reading'
local held_owner, main, cursor, owed, lost = unpack(call('HMGET', reading,
  'owner', 'cursor:', 'cursor:' .. tenant, 'owed:' .. tenant, 'lost'))

if not (covers(main, mark) or covers(lost, mark)) then
  lost = mark
  call('HSET', reading, 'lost', lost)
  call('PEXPIRE', reading, idle)
end

if owner == '' then
  local held = call('HMGET', shard .. 's:' .. string.match(ARGV[FIRST], '^%S+'), 'read', 'floor')
  if not (covers(cursor or main, after) or covers(place_of(held[1], held[2]), after)) then
    return { 'moved', {} }
  end
-- The cursor is at `through` already if the script is run twice.
elseif held_owner ~= owner or (cursor ~= after and cursor ~= through) then
  return { 'moved', {} }
end

local status, refusals, unfinished = 'ok', {}, false
local may_set_aside, release_1_parks = owner ~= '' and tenant == '', call('EXISTS', shard .. 'gaps') == 1
for index = FIRST, #ARGV, 2 do
  local m = { body = ARGV[index + 1] }
  m.address, m.kind, m.writer, m.seq, m.key, m.position, m.time, m.trace =
    string.match(ARGV[index], '^(%S+) (%S+) (%S+) (%d+) (%S+) (%d+) (%d+) (%S+)$')
  m.seq, m.place = tonumber(m.seq), m.position .. ' ' .. m.time
  local its_tenant = tenant_of(m.address)
  if may_set_aside and (m.kind == 'aside' or call('HEXISTS', reading, 'owed:' .. its_tenant) == 1) then
    status = call('HSETNX', reading, 'cursor:' .. its_tenant, after) == 1 and 'aside' or status
    call('HSET', reading, 'owed:' .. its_tenant, m.place)
  else
    local worked, refusal = pcall(take, m, covers(lost, m.place) and 'r' or '-')
    refusal = type(refusal) == 'table' and refusal.err or refusal
    -- A key that holds something else is that session's trouble alone.
    if not worked and not string.find(refusal, 'WRONGTYPE') then
      return redis.error_reply(refusal)
    elseif refusal then
      refusals[#refusals + 1] = { (index - FIRST) / 2, refusal }
      unfinished = unfinished or worked
    end
    if release_1_parks then
      local parked = shard .. 's:' .. m.address .. ':parked'
      call('HDEL', parked, m.writer .. ' ' .. m.seq)
      if call('EXISTS', parked) == 0 then
        call('ZREM', shard .. 'gaps', m.address)
      end
    end
  end
end

-- The cursor waits until the caller has deleted an erased session's messages from the stream.
if owner == '' or unfinished then
  return { status, refusals }
elseif owed and covers(through, owed) then
  call('HDEL', reading, 'cursor:' .. tenant, 'owed:' .. tenant)
  return { 'done', refusals }
end
call('HSET', reading, 'cursor:' .. tenant, through)
return { status, refusals }
