-- Takes in one message: drops a duplicate, parks one that is early, numbers and queues the rest.
-- Returns accepted, parked, duplicate or erased.

local gap_wait, format = tonumber(ARGV[4]), ARGV[5]
local m = {
  kind = ARGV[6], writer = ARGV[7], seq = tonumber(ARGV[8]), key = ARGV[9],
  position = ARGV[10], time = ARGV[11], flags = ARGV[12], trace = ARGV[13], json = ARGV[15],
}
-- Whether the message was read back from the stream, so that none before it can still be on its
-- way.
local in_order = ARGV[14] == '1'

-- Whether this message is one that gap repair gave up on. If so, it is taken off that list.
local function was_missing()
  local found, kept = false, {}
  for low, high in string.gmatch(call('HGET', session, 'm:' .. m.writer) or '', '(%d+)-(%d+)') do
    low, high = tonumber(low), tonumber(high)
    if m.seq < low or m.seq > high then
      kept[#kept + 1] = low .. '-' .. high
    else
      found = true
      kept[#kept + 1] = low < m.seq and low .. '-' .. (m.seq - 1) or nil
      kept[#kept + 1] = m.seq < high and (m.seq + 1) .. '-' .. high or nil
    end
  end
  if found then
    call('HSET', session, 'm:' .. m.writer, table.concat(kept, ' '))
  end
  return found
end

local held = call('HMGET', session, 'floor', 'open', 'erased', 'w:' .. m.writer)
local floor, open, erased, next_seq = tonumber(held[1]) or 0, held[2], held[3], tonumber(held[4]) or 1
if next_seq < 0 then
  return 'erased'
end
if tonumber(m.time) <= floor or (m.seq < next_seq and not was_missing()) then
  return 'duplicate'
end

-- Gap repair flags every acked message as recovered. But a parked one was acked and never lost, so
-- its parked copy, without the flag, is used instead.
if m.flags == 'r' then
  m = read_parked(m.writer .. ' ' .. m.seq) or m
end

-- Out of memory, Redis refuses a script only if its first write can add data. One such write comes
-- first, so that a full Redis refuses the message whole and it stays in the stream.
if not open then
  call('HSET', session, 'format', format)
else
  call('HINCRBY', session, 'steps', 0)
end

-- While the shard may have lost writes, a new writer's first message could overtake the lost ones,
-- as it leaves no gap to notice. So it is parked until it is read back from the stream, in order.
local may_have_lost = m.seq == 1 and call('HGET', shard .. 'health', 'run') ~= run_id()

if m.seq < next_seq then
  append(m, 'l', 0)
elseif m.seq > next_seq or not (open or m.kind == 'start') or (may_have_lost and not in_order) then
  park(m)
  add(shard .. 'gaps', 'NX', now + gap_wait, address)
elseif open then
  accept(m, 0)
else
  -- The session's start has come, so the messages parked for it can follow. If the id was erased,
  -- what other writers sent before this start belongs to the erased session, and is dropped.
  local waiting = parked_in_stream_order()
  for _, early in ipairs(waiting) do
    if erased and early.writer ~= m.writer and tonumber(early.position) < tonumber(m.position) then
      call('HDEL', parked, early.field)
      early.dropped = true
    end
  end
  call('HDEL', session, 'erased')
  accept(m, 0)
  for _, early in ipairs(waiting) do
    if not (early.dropped or may_have_lost) and early.seq == expected(early.writer) then
      accept(early, 0)
    end
  end
end

update_queues()
return accepted > 0 and 'accepted' or 'parked'
