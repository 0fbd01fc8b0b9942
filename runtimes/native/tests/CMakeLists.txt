foreach(program calls stress)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE lungsdk Threads::Threads)
  target_compile_definitions(${program} PRIVATE MODELS="${PROJECT_BINARY_DIR}/${models}")
endforeach()
set(LUNGSDK_STRESS_CALLS 200 CACHE STRING "How many calls the stress test makes")
foreach(engine ${engines})
  add_test(NAME calls-${engine} COMMAND calls ${engine})
  add_test(NAME stress-${engine} COMMAND stress ${engine} ${LUNGSDK_STRESS_CALLS})
  # The sanitizer holds freed memory back, which would look like growth. TBB must be told that it is there.
  set_tests_properties(calls-${engine} stress-${engine} PROPERTIES
    ENVIRONMENT "ASAN_OPTIONS=quarantine_size_mb=16;TBB_ENABLE_SANITIZERS=1")
endforeach()
