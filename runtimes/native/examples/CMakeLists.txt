# Builds with the library, or on its own against an installed one.
cmake_minimum_required(VERSION 3.20)
project(lungsdk_examples C CXX)
if(NOT TARGET lungsdk::lungsdk)
  find_package(lungsdk REQUIRED)
endif()

add_executable(raw_film raw_film.c)
target_link_libraries(raw_film PRIVATE lungsdk::lungsdk)

if(NOT CMAKE_CROSSCOMPILING)
  find_package(DCMTK QUIET CONFIG)
endif()
if(DCMTK_FOUND)
  add_executable(dicom_film dicom_film.cpp)
  target_include_directories(dicom_film SYSTEM PRIVATE ${DCMTK_INCLUDE_DIRS})
  target_link_libraries(dicom_film PRIVATE lungsdk::lungsdk ${DCMTK_LIBRARIES})
endif()
