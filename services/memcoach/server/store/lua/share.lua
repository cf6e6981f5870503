-- Counts the worker ARGV[2] as alive for ARGV[3] more milliseconds, and deals the shard, number
-- ARGV[4], to one of those alive. Its old owner reads on until the new one has come for it.
-- Returns {cursor, lost} (see sequence.lua) to its owner, and nothing to the others.

local worker, lease, number = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
-- Each reader is sent the whole stream, so more of them would cost more than they save.
local MOST_READERS = 4
local reading, workers = shard .. 'reading', shard .. 'workers'

-- Where release 1 stopped: at its checkpoint, or before the first message that it had parked.
local function first_cursor()
  local position = tonumber(call('HGET', shard .. 'health', 'checkpoint')) or 0
  for _, address in ipairs(call('ZRANGE', shard .. 'gaps', 0, -1)) do
    for _, entry in ipairs(call('HVALS', shard .. 's:' .. address .. ':parked')) do
      position = math.min(position, string.match(entry, '^%S+ %S+ (%d+)') - 1)
    end
  end
  return string.format('%.0f 0', position)
end

-- A removal comes first, so that this also runs when Redis is out of memory.
call('ZREMRANGEBYSCORE', workers, '-inf', now)
add(workers, now + lease, worker)
local alive = call('ZRANGEBYSCORE', workers, now + 1, '+inf')
table.sort(alive)
if alive[number % math.min(math.max(#alive, 1), MOST_READERS) + 1] == worker then
  call('HSET', reading, 'owner', worker)
  if call('HEXISTS', reading, 'cursor') == 0 then
    call('HSET', reading, 'cursor', first_cursor())
  end
  call('PEXPIRE', reading, idle)
end
return call('HGET', reading, 'owner') == worker and call('HMGET', reading, 'cursor', 'lost') or {}
