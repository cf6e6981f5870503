-- Takes an erased session out of the orders, and out of the sets of the tags in ARGV[3] on. If its
-- id has been used again since, the new session keeps what is its own.

local address = ARGV[2]
local session = shard .. 's:' .. address
for at = 3, #ARGV do
  if not has_fields(session, { 't:' .. ARGV[at] }) then
    untag(address, ARGV[at])
  end
end
if not has_fields(session, { 'open' }) then
  unsort(address)
end
return 0
