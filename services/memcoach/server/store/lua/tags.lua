-- Goes before the scripts that keep or read the sets in which sessions are found.
--
--   tag:<tenant>:<tag>     zset  sessions that have the tag, by when that lapses
--   order:<tenant>:<sort>  zset  sessions by steps, cost or reminders; see sweep.lua
--
-- In a session's hash, `tags` lists its tags and `t:<tag>` marks each. Only that mark is proof, as
-- a set can also hold an id that has expired, or that release 1 erased.

local function tag_key(tenant, tag)
  return shard .. 'tag:' .. tenant .. ':' .. tag
end

local function has_fields(session, fields)
  for _, value in ipairs(call('HMGET', session, unpack(fields))) do
    if not value then
      return false
    end
  end
  return true
end

local function untag(address, tag)
  call('ZREM', tag_key(tenant_of(address), tag), address)
  call('HDEL', shard .. 's:' .. address, 't:' .. tag)
end

-- Gives a session these tags for `life` milliseconds, in place of the old. `period` is stored with
-- them. An erasure finds a session by a label's tag, which opens with #. So that lasts `label_life`
-- if longer, and is never taken away, though release 1 drops labels from a state that it commits.
local function retag(address, old, period, tags, life, label_life)
  local session = shard .. 's:' .. address
  for tag in string.gmatch(old or '', ' ([^ #]+)') do
    if not string.find(' ' .. tags .. ' ', ' ' .. tag .. ' ', 1, true) then
      untag(address, tag)
    end
  end
  local fields = { 'tags', period .. ' ' .. tags }
  for tag in string.gmatch(tags, '%S+') do
    local key = tag_key(tenant_of(address), tag)
    local its_life = math.max(life, string.sub(tag, 1, 1) == '#' and label_life or 0)
    call('ZREMRANGEBYSCORE', key, '-inf', now)
    call('ZADD', key, 'GT', now + its_life, address)
    call('PEXPIRE', key, math.max(call('PTTL', key), its_life))
    table.insert(fields, 't:' .. tag)
    table.insert(fields, 1)
  end
  call('HSET', session, unpack(fields))
end

-- Keeps the tags for at least `keep` more milliseconds. It writes only when they change, and once
-- in each eighth of that time.
local function keep_tags(address, old, tags, keep, keep_labels)
  local period_ms = math.ceil(keep / 8)
  local period = math.floor(now / period_ms)
  if old ~= period .. ' ' .. tags then
    retag(address, old, period, tags, keep + period_ms, keep_labels + period_ms)
  end
end

local function unsort(address)
  for _, sort in ipairs({ 'swept', 'steps', 'cost', 'reminders' }) do
    call('ZREM', shard .. 'order:' .. tenant_of(address) .. ':' .. sort, address)
  end
end
