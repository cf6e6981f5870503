-- Changes the book KEYS[1] if its version is still ARGV[1], and gives it the version ARGV[2].
-- Returns nothing if so, and else the book as it is. A tenant's keys share one hash tag:
--
--   lessons:<audience>     hash  `version`, and each lesson's JSON by its id
--   lessons-scopes         zset  KEYS[2]: the scopes that have a book, by when it expires
--   lessons-of:<session>   set   KEYS[3] onwards: the books that the session may be in
--
-- ARGV[3] is the audience, ARGV[4] the scope or '', and ARGV[5] how many milliseconds the book is
-- kept. Pairs of an id and its JSON follow, where '' deletes the lesson.

local call, book, scopes = redis.call, KEYS[1], KEYS[2]
local audience, scope, kept = ARGV[3], ARGV[4], tonumber(ARGV[5])

local version = call('HGET', book, 'version') or ''
if version == ARGV[2] then
  return false
elseif version ~= ARGV[1] then
  return call('HGETALL', book)
end

local function keep_at_least(key, milliseconds)
  if call('PTTL', key) < milliseconds then
    call('PEXPIRE', key, milliseconds)
  end
end

for index = 6, #ARGV, 2 do
  if ARGV[index + 1] == '' then
    call('HDEL', book, ARGV[index])
  else
    call('HSET', book, ARGV[index], ARGV[index + 1])
  end
end
call('HSET', book, 'version', ARGV[2])
call('PEXPIRE', book, kept)

-- An expired sighting stays until the book is next written or expires, so its index lasts longer.
for index = 3, #KEYS do
  call('SADD', KEYS[index], audience)
  keep_at_least(KEYS[index], 2 * kept)
end

if scope ~= '' then
  local now = call('TIME')[1] * 1000
  call('ZREMRANGEBYSCORE', scopes, 0, now - 1000)
  call('ZADD', scopes, call('HLEN', book) > 1 and now + kept or 0, scope)
  keep_at_least(scopes, kept)
end
return false
