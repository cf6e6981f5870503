-- Brings the sorted orders of the tenant ARGV[2] up to date with one batch of the sessions that
-- were active since the last sweep. A reader does this, so that it costs the workers nothing.
--
-- `order:<tenant>:swept` has each session by its activity when it was sorted, or by 0 if it must be
-- looked at again. ARGV[3] says whether the reader wants to `sort` or only to `filter`. ARGV[4] is
-- where the batch before ended, if there was one.
-- Returns {where this one ended, whether more follow, the sessions whose tags are out of date}.

local tenant, only_filters, ended = ARGV[2], ARGV[3] == 'filter', ARGV[4]
local BATCH, FILTER_LAG = 1000, 60000
local index, order = shard .. 'index:' .. tenant, shard .. 'order:' .. tenant .. ':'
local function score_at(key, rank)
  return call('ZRANGE', key, rank, rank, 'WITHSCORES')[2]
end

local oldest, swept = score_at(index, 0), score_at(order .. 'swept', -1) or 0
-- Commits keep the tags, so a filter needs a sweep only for what release 1 committed. Its `health`
-- lasts as long as those sessions do.
local tags_will_do = call('EXISTS', shard .. 'health') == 0 or now - swept < FILTER_LAG
if not oldest or (only_filters and ended == '' and tags_will_do) then
  return { '', 0, {} }
end
local from = ended ~= '' and '(' .. ended or swept
local last = call('ZRANGEBYSCORE', index, from, '+inf', 'WITHSCORES', 'LIMIT', BATCH, 1)[2]
local through = last or score_at(index, -1)

local stale, scores = {}, { swept = {}, steps = {}, cost = {}, reminders = {} }
local function put(sort, score, address)
  table.insert(scores[sort], score)
  table.insert(scores[sort], address)
end

local function look_at(address, active)
  local session = shard .. 's:' .. address
  local held = call('HMGET', session, 'open', 'steps', 'figures', 'committed', 'token')
  if not (active and held[1]) then
    return unsort(address)
  end
  -- Release 1 commits without the figures, which then name an earlier commit.
  local cost, reminders, commit = string.match(held[3] or '', '^(%S+) (%S+) (.+)$')
  local is_stale = held[4] and held[4] ~= commit
  if is_stale then
    table.insert(stale, address)
  end
  local unsettled = is_stale or held[5] or call('EXISTS', session .. ':inbox') == 1
  put('swept', unsettled and 0 or math.min(active, through), address)
  put('steps', held[2] or 0, address)
  put('cost', cost or 0, address)
  put('reminders', reminders or 0, address)
end

-- What is older than all of the index has expired, has been active again, or was unsettled.
for _, address in ipairs(call('ZRANGEBYSCORE', order .. 'swept', '-inf', '(' .. oldest)) do
  look_at(address, call('ZSCORE', index, address))
end
local fresh = call('ZRANGEBYSCORE', index, from, through, 'WITHSCORES')
for at = 1, #fresh, 2 do
  look_at(fresh[at], fresh[at + 1])
end

-- The orders last as long as the index, and so as any session in them.
local life = math.max(call('PTTL', index), 1)
for sort, scored in pairs(scores) do
  for at = 1, #scored, 2 * BATCH do
    call('ZADD', order .. sort, unpack(scored, at, math.min(at + 2 * BATCH - 1, #scored)))
  end
  call('PEXPIRE', order .. sort, life)
end
return { through, last and 1 or 0, stale }
