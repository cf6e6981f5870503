-- Notices lost writes. `checkpoint` says that the shard holds every message of the stream up to
-- there. It is written after those messages, so whatever rolls them back rolls it back too. And
-- Redis only rolls back across a restart or a failover, which change its run id.
--
-- check:   moves the checkpoint to ARGV[5] if all is well, and returns {ok}. Otherwise gives the
--          recovery to this worker, {lost, checkpoint}, unless another has it, {busy}.
-- hold:    records the recovery's progress and keeps it this worker's. Returns {ok} or {lost}.
-- confirm: as hold, and ends the recovery.

local mode, token, consumer, position = ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local last_written, lease = tonumber(ARGV[6]), tonumber(ARGV[7])
local health = shard .. 'health'
local run = run_id()
local held = call('HMGET', health, 'run', 'consumer', 'checkpoint', 'token', 'until')
local checkpoint = held[2] == consumer and tonumber(held[3]) or 0

local function save(...)
  -- Out of memory, Redis refuses a script only if its first write can add data. So a removal comes
  -- first.
  call('HDEL', health, 'until')
  call('HSET', health, 'consumer', consumer, ...)
  call('PEXPIRE', health, idle)
end

if mode ~= 'check' then
  if held[4] ~= token .. run then
    return { 'lost' }
  elseif mode == 'hold' then
    save('checkpoint', math.max(checkpoint, position), 'until', now + lease)
  else
    save('checkpoint', math.max(checkpoint, position), 'run', run, 'token', '')
  end
  return { 'ok' }
end

if held[1] == run and held[2] == consumer and checkpoint >= last_written then
  save('checkpoint', math.max(checkpoint, position))
  return { 'ok' }
elseif (tonumber(held[5]) or 0) > now and held[4] ~= token .. run then
  return { 'busy' }
end
save('checkpoint', checkpoint, 'run', '', 'token', token .. run, 'until', now + lease)
return { 'lost', checkpoint }
