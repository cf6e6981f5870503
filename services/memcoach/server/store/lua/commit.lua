-- Stores a review, if its lease and its mark still hold. Safe to run twice.
-- Returns {revision, holder of the reminder, whether more is due, when an operator last muted the
-- session}, or nothing if either is lost.

local address, token, numbers = ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local mark, consumed, reminded, keeps_lease, folded, folded_bytes, keep_from, tail_wanted, tail_most,
  results_expiry, labels_expiry = unpack(numbers)
local state, bulk, start, record, snapshot, experiment, row, result, tags, figures = unpack(ARGV, 5, 14)
local FIRST_COUNT, FIRST_STEP = 12, 15

local session = shard .. 's:' .. address
local held = call('HMGET', session, 'token', 'mark', 'committed', 'revision', 'holder', 'active', 'tail_bytes',
  'tags', 'muted_at', 'ripe')
local muted_at = tonumber(held[9]) or 0
-- One lease may commit several times, each at another mark.
local commit = token .. ' ' .. mark
if held[3] == commit then
  return { tonumber(held[4]), held[5] or '', 1, muted_at }
end
if held[1] ~= token or (tonumber(held[2]) or 0) ~= mark then
  return {}
end
-- The rules that stand in also answer what came after the claim, which Redis may since have lost.
if keeps_lease == 1 and call('LLEN', session .. ':inbox') < consumed then
  return {}
end

-- Out of memory, Redis refuses a script only if its first write can add data. Trimming first lets
-- commits through, and they are what empties the inboxes.
call('LTRIM', session .. ':inbox', consumed, -1)

local tail, tail_bytes = session .. ':tail', tonumber(held[7]) or 0
for index = FIRST_STEP, #ARGV do
  call('RPUSH', tail, ARGV[index])
  tail_bytes = tail_bytes + #ARGV[index]
end
while tail_bytes > tail_wanted do
  local oldest = call('LINDEX', tail, 0)
  if not oldest or (tail_bytes <= tail_most and tonumber(string.match(oldest, '^%d+')) >= keep_from) then
    break
  end
  call('LTRIM', tail, 1, -1)
  tail_bytes = tail_bytes - #oldest
end

if folded > 0 then
  call('LTRIM', session .. ':log', folded, -1)
  call('HSET', session, 'snapshot', snapshot)
end
if record ~= '' then
  call('RPUSH', session .. ':log', record)
end
call('HINCRBY', session, 'log_bytes', #record - folded_bytes)
if bulk ~= '' then
  call('HSET', session, 'bulk', bulk)
end
if start ~= '' then
  call('HSET', session, 'start', start)
end

local counts = counts_key(tenant_of(address), hour)
for index, name in ipairs(COUNTS) do
  local amount = numbers[FIRST_COUNT + index - 1]
  if amount ~= 0 and call('HINCRBY', counts, name, amount) == amount then
    call('EXPIRE', counts, 25 * 3600)
  end
end

if experiment ~= '' then
  local experiments = shard .. 'experiments:' .. tenant_of(address)
  local results = shard .. 'results:' .. tenant_of(address) .. ':' .. experiment
  call('HSET', results, row, result)
  call('ZADD', experiments, now, experiment)
  call('ZREMRANGEBYSCORE', experiments, '-inf', now - results_expiry)
  call('PEXPIRE', results, results_expiry)
  call('PEXPIRE', experiments, results_expiry)
end

-- A new reminder goes to the handle that last stepped or opened, and to no other.
local revision, holder = next_revision(held[4]), (reminded == 1 and held[6] or held[5]) or ''
call('HSET', session, 'state', state, 'mark', mark + consumed, 'committed', commit,
  'revision', revision, 'holder', holder, 'tail_bytes', tail_bytes, 'figures', figures .. ' ' .. commit)
keep_tags(address, held[8], tags, idle_of(tenant_of(address)), labels_expiry)

local more = 0
if keeps_lease == 0 then
  call('HDEL', session, 'token')
  call('ZREM', shard .. 'leases', address)
  more = call('EXISTS', session .. ':inbox')
end
-- There may now be room for what was left in the stream.
if more == 1 or (held[10] and tonumber(held[10]) <= now) then
  more = 1
  make_due(address, now)
end
keep_alive(session, { '', ':tail', ':log' })
return { revision, holder, more, muted_at }
