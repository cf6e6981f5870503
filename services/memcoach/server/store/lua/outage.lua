-- Does ARGV[1] to the record of failed model calls in KEYS[1]. Times are in milliseconds.
-- `Ledger`, in engine/models/ledger.py, says what each action means.

local key, action = KEYS[1], ARGV[1]
local call = redis.call
local FORGOTTEN_AFTER = 10 * 60 * 1000

local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local held = call('HMGET', key, 'failures', 'reason', 'pause', 'until')
local failures, pause = tonumber(held[1]) or 0, tonumber(held[3])
local wait = math.max((tonumber(held[4]) or 0) - now, 0)

local function pause_for(length)
  call('HSET', key, 'pause', length, 'until', now + length)
  call('PEXPIRE', key, FORGOTTEN_AFTER)
end

if action == 'read' then
  return failures > 0 and { failures, held[2], pause, wait } or {}
elseif action == 'fail' then
  call('HSET', key, 'failures', failures + 1, 'reason', ARGV[2])
  pause_for(pause or tonumber(ARGV[3]))
elseif action == 'try' and failures > 0 then
  if wait > 0 then
    return 0
  end
  pause_for(math.min(2 * pause, tonumber(ARGV[2])))
elseif action == 'end' then
  call('DEL', key)
end
return 1
