-- Chooses the replica that gets the calls about resident tensors: their home.
--
-- The choice is kept in a file, so that a proxy which restarts finds the tensors again. Each choice
-- has a number, its turn. A replica that sees a later turn drops what it holds from its last one.

local folder = os.getenv("PROXY_STATE") or "/var/lib/haproxy"
local path = folder .. "/opserve-" .. (os.getenv("PROXY_LISTEN") or ":50051"):gsub("[^%w.]", "_")
local home, turn = "none", 0

local function save(new_home, new_turn)
  local file, reason = io.open(path .. ".new", "w")
  assert(file, "set PROXY_STATE to a folder that the proxy may write to: " .. tostring(reason))
  assert(file:write(new_home, " ", new_turn, "\n"))
  assert(file:close())
  assert(os.rename(path .. ".new", path))
  home, turn = new_home, new_turn
end

local function is_up(stats)
  return stats.status:find("^UP") ~= nil
end

-- The home's slot, if it answers or may yet. One that hangs still holds the tensors.
local function find_home()
  for name, server in pairs(core.backends.residents.servers) do
    if server:get_addr() == home then
      local stats = server:get_stats()
      local hangs = stats.status:find("^DOWN") and (stats.check_status or ""):find("TOUT")
      if is_up(stats) or hangs then return name end
    end
  end
end

-- To the least address, as clients of a list choose.
local function move_home()
  local least
  for _, server in pairs(core.backends.residents.servers) do
    local address = server:get_addr()
    if is_up(server:get_stats()) and (not least or address < least) then least = address end
  end
  if least and least ~= home then
    local now = core.now()
    save(least, math.max(turn + 1, now.sec * 1000000 + now.usec))
  end
end

core.register_action("choose_home", {"http-req"}, function(txn)
  local slot = find_home()
  if not slot then
    core.msleep(50) -- The slots may be in the middle of getting their addresses.
    if not find_home() then move_home() end
    slot = find_home()
  end
  if slot then
    txn:set_var("txn.turn", turn)
    txn:set_var("txn.home", slot)
  end
end)

core.register_init(function()
  local file = io.open(path)
  if file then
    local saved_home, saved_turn = file:read("a"):match("^(%S+) (%d+)\n$")
    file:close()
    home, turn = saved_home or home, tonumber(saved_turn) or turn
  end
  save(home, turn) -- To fail now rather than at the first call.
end)
