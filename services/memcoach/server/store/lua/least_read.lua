-- Returns the position of the shard's last cursor, or of release 1's checkpoint if it has none.

local least
local fields = call('HGETALL', shard .. 'reading')
for index = 1, #fields, 2 do
  if string.find(fields[index], '^cursor:') then
    least = math.min(least or math.huge, tonumber(string.match(fields[index + 1], '^%d+')))
  end
end
return least or tonumber(call('HGET', shard .. 'health', 'checkpoint')) or 0
