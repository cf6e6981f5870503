-- Leases up to ARGV[4] due sessions, taking tenants in turn, and returns whether more are due and
-- for each session {address, mark, state, bulk, log bytes, whether it has children, messages}.

local token, lease, wanted = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local BATCH_MESSAGES, BATCH_BYTES, CLAIM_BYTES = 256, 256 * 1024, 1024 * 1024
local leases, tenants = shard .. 'leases', shard .. 'tenants'

for _, address in ipairs(call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 500)) do
  call('ZREM', leases, address)
  call('HDEL', shard .. 's:' .. address, 'token')
  make_due(address, now - lease)
end

-- A long backlog is answered in several batches, so that other sessions get a turn in between.
local function batch_of(inbox)
  local batch, bytes = {}, 0
  repeat
    local entries = call('LRANGE', inbox, #batch, #batch + 7)
    for _, entry in ipairs(entries) do
      if bytes >= BATCH_BYTES then
        return batch, bytes
      end
      batch[#batch + 1], bytes = entry, bytes + #entry
    end
  until #entries < 8 or #batch >= BATCH_MESSAGES
  return batch, bytes
end

local claimed, bytes = {}, 0
while #claimed < wanted and bytes < CLAIM_BYTES do
  local tenant = call('ZRANGE', tenants, 0, 0)[1]
  if not tenant then
    return { 0, claimed }
  end
  local due = shard .. 'due:' .. tenant
  local address = call('ZPOPMIN', due)[1]
  if call('EXISTS', due) == 1 then
    call('ZADD', tenants, micros + #claimed + 1, tenant)
  else
    call('ZREM', tenants, tenant)
  end
  local session = shard .. 's:' .. (address or '')
  local batch, size = batch_of(session .. ':inbox')
  if #batch > 0 then
    call('HSET', session, 'token', token)
    add(leases, now + lease, address)
    local held = call('HMGET', session, 'mark', 'state', 'bulk', 'log_bytes', 'changed')
    claimed[#claimed + 1] = {
      address, tonumber(held[1]) or 0, held[2] or '', held[3] or '', tonumber(held[4]) or 0,
      held[5] and 1 or 0, batch,
    }
    bytes = bytes + size
  end
end
return { call('EXISTS', tenants), claimed }
