-- Books the worst case of one model call, if it fits every budget. Safe to run twice.
-- KEYS: the tenant's calls in flight, its spend today, the session's spend. A limit of -1 is none.

local calls, tenant, session = KEYS[1], KEYS[2], KEYS[3]
local id, amount, call_ms, idle = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local session_most, tenant_most, calls_most = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local call = redis.call
local TWO_DAYS = 2 * 86400

local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
-- A call whose worker died stops counting as in flight. Its reservation stays spent.
call('ZREMRANGEBYSCORE', calls, '-inf', now)
if call('ZSCORE', calls, id) then
  return ''
end

local function exceeds(key, most)
  return most >= 0 and (tonumber(call('GET', key)) or 0) + amount > most
end

if exceeds(session, session_most) then
  return 'session_budget'
elseif exceeds(tenant, tenant_most) then
  return 'tenant_budget'
elseif calls_most >= 0 and call('ZCARD', calls) >= calls_most then
  return 'tenant_calls'
end

call('ZADD', calls, now + call_ms, id)
call('EXPIRE', calls, TWO_DAYS)
call('INCRBY', tenant, amount)
call('EXPIRE', tenant, TWO_DAYS)
call('INCRBY', session, amount)
call('PEXPIRE', session, idle)
return ''
