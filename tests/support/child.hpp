#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <functional>
#include <print>

namespace warpkiln::testing {

constexpr int child_threw = 99;

/// Runs `body` in a forked process, which exits with its result.
inline pid_t start_child(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    _exit(body());
  } catch (const std::exception& error) {
    std::println(stderr, "in a child: {}", error.what());
    _exit(child_threw);
  }
}

/// Waits for it. -1 if a signal ended it.
inline int exit_status(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace warpkiln::testing
