-- Gives up on what the stream did not hold, and lets the messages parked behind it through.
-- ARGV[4] is how far the stream was read; what was parked since then keeps waiting.
-- Returns erased if they belong to an erased session, and so were dropped instead.

local read_through = tonumber(ARGV[4])
local erased = call('HEXISTS', session, 'erased') == 1
local MOST_RANGE_CHARS = 2000

local waiting, counters = parked_in_stream_order(), {}
for _, m in ipairs(waiting) do
  counters[m.writer] = counters[m.writer] or {}
  table.insert(counters[m.writer], m.seq)
end

for _, m in ipairs(waiting) do
  if tonumber(m.position) > read_through then
    break
  elseif erased then
    call('HDEL', parked, m.field)
  elseif m.seq >= expected(m.writer) then
    -- The stream may hold a writer's messages out of order, so its lower counters go first.
    table.sort(counters[m.writer])
    for _, seq in ipairs(counters[m.writer]) do
      local from = expected(m.writer)
      if from <= seq and seq <= m.seq then
        if from < seq then
          local ranges = (call('HGET', session, 'm:' .. m.writer) or '') .. ' ' .. from .. '-' .. (seq - 1)
          call('HSET', session, 'm:' .. m.writer, string.match(string.sub(ranges, -MOST_RANGE_CHARS), ' .*'))
        end
        accept(read_parked(m.writer .. ' ' .. seq), seq - from)
      end
    end
  end
end

update_queues()
return erased and 'erased' or 'accepted'
