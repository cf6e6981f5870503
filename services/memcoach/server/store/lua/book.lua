-- Adds one model call to a tenant's spend of a day. Safe to run twice.
-- KEYS: the count that its budget is held to, its rows, its labels' keys, the labels lately erased,
-- a mark for this call, and then the rows of each of the call's labels. Each of those has three
-- ARGV after the first seven: its key, its value and its hash.

local budget, rows, label_keys, erased, booked = unpack(KEYS, 1, 5)
local row, micros, unpriced, unreserved, kept = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local most_keys, most_rows = tonumber(ARGV[6]), tonumber(ARGV[7])
local call = redis.call
local TWO_DAYS = 2 * 86400

local function add(key, field)
  local sum, calls, unknown = string.match(call('HGET', key, field) or '0 0 0', '(%d+) (%d+) (%d+)')
  call('HSET', key, field, string.format('%d %d %d', sum + micros, calls + 1, unknown + unpriced))
  call('PEXPIRE', key, kept)
end

local function has_room(key, label_rows, field)
  if call('SCARD', label_keys) < most_keys then
    call('SADD', label_keys, key)
    call('PEXPIRE', label_keys, kept)
  end
  return call('SISMEMBER', label_keys, key) == 1
    and (call('HEXISTS', label_rows, field) == 1 or call('HLEN', label_rows) < most_rows)
end

if not call('SET', booked, 1, 'NX', 'EX', 60) then
  return 0
end
-- Counted even without a budget, as one may be set later in the day.
call('INCRBY', budget, unreserved)
call('EXPIRE', budget, TWO_DAYS)
add(rows, row)
for index = 6, #KEYS do
  local key, value, hash = unpack(ARGV, 3 * index - 10, 3 * index - 8)
  local field = row .. '\n' .. value
  if not call('ZSCORE', erased, hash) and has_room(key, KEYS[index], field) then
    add(KEYS[index], field)
  end
end
return 0
