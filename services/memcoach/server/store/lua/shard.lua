-- Goes before every script that works on a shard. KEYS[1] is the shard's prefix, whose hash tag
-- keeps all of these keys on one cluster node:
--
--   tenants            zset  tenants with due sessions, by when they were last served
--   due:<tenant>       zset  sessions with unanswered messages and no lease, by since when
--   leases             zset  claimed sessions, by when the lease lapses
--   index:<tenant>     zset  all sessions, by their last message
--   counts:<tenant>:<hour>  hash  steps, verdicts, reminders and so on, kept for a day
--   experiments:<tenant>    zset  experiments, by their last result
--   results:<tenant>:<experiment>  hash  a row for each session, which outlives it
--   workers            zset  live workers, by when each lapses
--   reading            hash  see sequence.lua
--   behind             zset  sessions with messages left in the stream, by when to offer them
--   s:<address>        hash  marks, lease token, state, start, bank snapshot, writers' counters,
--                            and a field `c:<session>` for each child
--   s:<address>:inbox  list  ingested and not yet answered: "number flags missing
--                            position time trace json"
--   s:<address>:tail   list  answered steps: "number json"
--   s:<address>:log    list  review records
--   s:<address>:seen   zset  writers and idempotency keys, by when last heard of
--
-- Stored JSON is never parsed. ARGV[1] is the longest idle expiry in milliseconds, which the keys that
-- tenants share get. Then comes " <tenant>=<milliseconds>" for each tenant at hand with a shorter.

local call = redis.call
local shard, idle = KEYS[1], string.match(ARGV[1], '^%d+')
local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)

-- Only release 1 writes `:parked`, and the shard's `gaps` and `health`.
local PARTS = { '', ':inbox', ':tail', ':log', ':parked', ':seen' }
local COUNTS = { 'steps', 'verdicts', 'reminders', 'degraded', 'micro_dollars', 'unpriced' }
-- Past this many unanswered messages, a session's next ones are left in the stream.
local MOST_QUEUED = 64
local hour = math.floor(clock[1] / 3600)

local function counts_key(tenant, when)
  return shard .. 'counts:' .. tenant .. ':' .. when
end

local function tenant_of(address)
  return string.match(address, '^[^.]+')
end

local function idle_of(tenant)
  local _, last = string.find(ARGV[1], ' ' .. tenant .. '=', 1, true)
  return last and string.match(ARGV[1], '^%d+', last + 1) or idle
end

local function add(key, ...)
  local added = call('ZADD', key, ...)
  call('PEXPIRE', key, idle)
  return added
end

local function keep_alive(session, parts)
  local expiry = idle_of(tenant_of(string.sub(session, #shard + #'s:' + 1)))
  for _, part in ipairs(parts or PARTS) do
    call('PEXPIRE', session .. part, expiry)
  end
end

local function make_due(address, since)
  local tenant = tenant_of(address)
  add(shard .. 'due:' .. tenant, 'NX', since, address)
  add(shard .. 'tenants', 'NX', micros, tenant)
end

-- A revision follows the clock, so it still rises after Redis has lost the previous one.
local function next_revision(previous)
  return math.max((tonumber(previous) or 0) + 1, micros)
end
