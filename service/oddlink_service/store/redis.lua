-- The atomic steps on one graph. Redis does not roll a script back, so each checks first and writes last.

local graph = KEYS[1]   -- hash: base, checkpoint (with its id and position), leases, cursors; or only `deleted`
local log = KEYS[2]     -- list: the payloads from position base + 1
local tags = KEYS[3]    -- list: the tags from position base
local unused = KEYS[4]  -- set: the blobs that will expire
local kept = KEYS[5]    -- sorted set: the other blobs, by the position of the last entry that names each
local blob = graph .. ':blob:'
local IN_CHECKPOINT = -1  -- in `kept`, for a position
local call = redis.call

-- A full Redis refuses a script only at its first write, and never refuses a removal.
local function overdraw()
  call('HDEL', graph, '')
end

local function absent()
  return {call('HEXISTS', graph, 'deleted') == 1 and 'deleted' or 'unknown'}
end

-- Returns why a mark is not in the log; or nil, the mark's index in `tags`, and the log's base and length.
local function find(position, tag)
  local base = tonumber(call('HGET', graph, 'base'))
  if not base then return absent() end
  local index, length = tonumber(position) - base, call('LLEN', log)
  if index < 0 or call('LINDEX', tags, index) ~= tag or call('LLEN', tags) ~= length + 1 then return {'moved'} end
  return nil, index, base, length
end

-- The tags and payloads after one index and up to another.
local function page(index, last, entries, bytes)
  local found, room = {}, tonumber(bytes)
  for i = index + 1, math.min(last, index + tonumber(entries)) do
    local payload = call('LINDEX', log, i - 1)
    found[#found + 1] = {call('LINDEX', tags, i), payload}
    room = room - #payload
    if room <= 0 then break end
  end
  return found
end

local function all_there(keys)
  for _, key in ipairs(keys) do
    if call('EXISTS', blob .. key) == 0 then return false end
  end
  return true
end

local function keep(keys, position)
  for _, key in ipairs(keys) do
    call('SREM', unused, key)
    call('PERSIST', blob .. key)
    call('ZADD', kept, position, key)
  end
end

local function drop(keys)
  for _, key in ipairs(keys) do
    call('UNLINK', blob .. key)
    call('ZREM', kept, key)
  end
end

local function drop_unused(keys)
  for _, key in ipairs(keys) do
    if call('SREM', unused, key) == 1 and not call('ZSCORE', kept, key) then call('UNLINK', blob .. key) end
  end
end

local function drop_all()
  drop(call('ZRANGE', kept, 0, -1))
  call('UNLINK', log, tags)
end

local function now()
  local time = call('TIME')
  return time[1] + time[2] / 1e6
end

local function append(position, tag, new_tag, payload, blobs, entries, bytes)
  local refusal, index, base, length = find(position, tag)
  if refusal then return refusal end
  -- The last byte of a tag counts the attempts to send its entry.
  for offset, later in ipairs(index < length and call('LRANGE', tags, index + 1, -1) or {}) do
    if later:sub(1, -2) == new_tag:sub(1, -2) then
      overdraw()
      call('HINCRBY', graph, 'resent', 1)  -- a write, so that WAIT has something to confirm
      return {'ok', page(index, index + offset - 1, entries, bytes), base + index + offset, later}
    end
  end
  blobs = cmsgpack.unpack(blobs)
  if not all_there(blobs) then return {'expired'} end
  call('RPUSH', log, payload)
  call('RPUSH', tags, new_tag)
  keep(blobs, base + length + 1)
  return {'ok', page(index, length, entries, bytes), base + length + 1, new_tag}
end

local function read(position, tag, entries, bytes)
  local refusal, index, base, length = find(position, tag)
  return refusal or {'ok', page(index, length, entries, bytes), base + length}
end

local function trim(position, tag)
  local refusal, index = find(position, tag)
  if refusal or tonumber(position) > tonumber(call('HGET', graph, 'position')) then return {'ok'} end
  call('LTRIM', log, index, -1)
  call('LTRIM', tags, index, -1)
  call('HSET', graph, 'base', position)
  drop(call('ZRANGEBYSCORE', kept, 0, position))
  return {'ok'}
end

local function put(key, data, seconds)
  overdraw()
  call('SET', blob .. key, data, 'NX', 'EX', seconds)
  call('SADD', unused, key)
  call('EXPIRE', unused, seconds)
  return {'ok'}
end

local function discard(keys)
  drop_unused(cmsgpack.unpack(keys))
  return {'ok'}
end

local function checkpoint()
  local stored = call('HGET', graph, 'checkpoint')
  return stored and {'ok', stored} or absent()
end

local function create(id, position, tag, stored, blobs, replace)
  local current = call('HGET', graph, 'id')
  if current == id then return {'ok', 1} end
  blobs = cmsgpack.unpack(blobs)
  if current and replace == '0' then
    drop_unused(blobs)
    return {'ok', 0}
  end
  if not all_there(blobs) then return {'expired'} end
  drop_all()
  call('HDEL', graph, 'deleted')
  call('HSET', graph, 'base', position, 'id', id, 'position', position, 'checkpoint', stored)
  call('PERSIST', graph)
  call('RPUSH', tags, tag)
  keep(blobs, IN_CHECKPOINT)
  return {'ok', 1}
end

local function commit(id, position, tag, stored, added, removed, previous)
  local current = call('HGET', graph, 'id')
  if current == id then return {'ok', 1} end
  added = cmsgpack.unpack(added)
  if current ~= previous or find(position, tag) or not all_there(added) then
    drop_unused(added)
    return {'ok', 0}
  end
  overdraw()
  call('HSET', graph, 'id', id, 'position', position, 'checkpoint', stored)
  keep(added, IN_CHECKPOINT)
  drop(cmsgpack.unpack(removed))
  for _, key in ipairs(call('SMEMBERS', unused)) do
    if key:sub(1, #previous) == previous or call('EXISTS', blob .. key) == 0 then drop_unused({key}) end
  end
  return {'ok', 1}
end

-- What stays for a while tells other replicas that the graph was deleted, not lost.
local function delete(seconds)
  if call('HEXISTS', graph, 'id') == 0 then return {'ok', 0} end
  drop_all()
  drop_unused(call('SMEMBERS', unused))
  call('UNLINK', graph)
  call('HSET', graph, 'deleted', 1)
  call('EXPIRE', graph, seconds)
  return {'ok', 1}
end

local function lease(role, holder, seconds)
  local id, current, ends = unpack(call('HMGET', graph, 'id', 'holder:' .. role, 'until:' .. role))
  if not id or (current and current ~= holder and tonumber(ends) > now()) then return {'ok', 0} end
  overdraw()
  call('HSET', graph, 'holder:' .. role, holder, 'until:' .. role, now() + seconds)
  return {'ok', 1}
end

local function release(role, holder)
  if call('HGET', graph, 'holder:' .. role) == holder then call('HDEL', graph, 'holder:' .. role, 'until:' .. role) end
  return {'ok'}
end

local function set_cursor(role, holder, value)
  if call('HGET', graph, 'holder:' .. role) ~= holder then return {'ok', 0} end
  overdraw()
  call('HSET', graph, 'cursor:' .. role, value)
  return {'ok', 1}
end

local steps = {
  append = append, read = read, trim = trim, put = put, discard = discard, checkpoint = checkpoint, create = create,
  commit = commit, delete = delete, lease = lease, release = release, set_cursor = set_cursor,
}
return steps[ARGV[1]](unpack(ARGV, 2))
